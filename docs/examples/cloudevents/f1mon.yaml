# f1mon replay --config f1mon.yaml events.jsonl
sources:
  "*":
    envelope: cloudevents
    fields:
      model: ce.subject
      prediction: verdict.queue
      label: final_queue
      segments: [channel]
