"""The only place where features, methods, refinement and knowledge meet."""
