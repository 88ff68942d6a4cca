"""`porter dumps ranges`: what of a float32 run would overflow or vanish in float16."""
