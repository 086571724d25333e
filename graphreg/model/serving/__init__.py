"""A fitted model at work: single records, recommendations, and export to torch and ONNX."""
