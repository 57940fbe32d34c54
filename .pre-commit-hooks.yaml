- id: qreduce
  name: qreduce lint
  description: Verify StableHLO programs, and warn of reductions that overflow, stall or depend on order.
  entry: qreduce lint --force-exclude
  language: python
  files: (?i)\.mlir$
