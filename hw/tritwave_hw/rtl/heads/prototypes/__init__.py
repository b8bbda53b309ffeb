"""The prototype head, which learns classes at run time. docs/learning.md states its rule."""
