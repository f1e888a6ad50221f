"""The parts of the benchmark stacks. Those in its PARTS have a function run(settings)."""
