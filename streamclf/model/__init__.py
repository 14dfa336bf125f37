"""The classifier: an ensemble of online learners, with drift handling and a review flag."""
