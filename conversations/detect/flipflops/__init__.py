"""Flip-flops: work that the person later withdrew."""
