# f1mon replay --config f1mon.yaml events.jsonl
join:
sources:
  "*":
    envelope: kserve
    fields:
      segments: {region: features.region}
models:
  fraud: {threshold: 0.5}
