- id: qreduce
  name: qreduce lint
  description: Verify StableHLO programs, and warn of reductions that overflow, stall or depend on order.
  entry: qreduce lint
  language: python
  files: (?i)\.mlir$
