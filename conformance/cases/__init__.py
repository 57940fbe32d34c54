"""The cases. An op's file has `call`, which builds its simplest program, and `TABLE`, which varies that by label."""
