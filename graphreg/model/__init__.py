"""A fitted model: encoding, removal, learner and calibration, with its summary and its storage."""
