# f1mon replay --config f1mon.yaml predictions.jsonl reviews.jsonl
join:
sources:
  "*reviews*":
    envelope: debezium
    fields:
      id: payment_id
      label: is_fraud
