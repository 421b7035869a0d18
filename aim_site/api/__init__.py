"""The JSON API that `aim push` and `aim pull` use. docs/api.md describes it."""
