"""Playing: emulators, games, exploration, rollouts and evaluation."""
