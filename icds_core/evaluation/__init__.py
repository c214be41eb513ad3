"""From a suite to scores: the plan, the workers and the stages of a run."""
