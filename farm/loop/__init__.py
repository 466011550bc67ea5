"""The one loop that every recipe is a preset of, and the controller that carries it out."""
