"""How good a trained model is, and what looks wrong with it."""
