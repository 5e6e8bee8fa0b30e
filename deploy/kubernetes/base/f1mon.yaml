kafka:
  bootstrap_servers: kafka:9092
  topics: [predictions]
