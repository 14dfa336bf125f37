"""The Python interface: `streamclf.Classifier` and `streamclf.compare`."""
