# f1mon replay --config f1mon.yaml capture.jsonl truth.jsonl
join:
sources:
  "*":
    envelope: sagemaker
    fields:
      model: {constant: churn}
      segments: {plan: features.0}
models:
  churn: {threshold: 0.5}
