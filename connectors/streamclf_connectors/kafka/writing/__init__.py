"""What is published: the form of each output record, and the topic that it goes to."""
