"""What `stochctl doctor` and `stochctl calibrate` do. They know the robot only through the daemon's requests."""
