"""Work for pools of workers, and the runner that needs no Ray."""
