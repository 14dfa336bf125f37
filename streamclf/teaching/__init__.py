"""An LLM as a reviewer outside the loop, which labels what the model is unsure of."""
