"""The parts of the benchmark waits, each with a function run(settings)."""
