# What the simulated models need said about them. The others are discovered.
models:
  fraud:
    beta: 2
    alerts: {min_f1: 0.6}
  loan-approval:
    fairness: [age_band, sex, [age_band, sex]]
  product-category: {task: hierarchy}
  agent-tools: {task: multilabel}
  fact-extraction: {task: set}
  rag-answers: {task: claims}
