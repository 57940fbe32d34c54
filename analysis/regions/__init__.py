"""What a region computes, and which laws it obeys."""
