"""The five stages. Each stores its output and consumes its input in one transaction."""
