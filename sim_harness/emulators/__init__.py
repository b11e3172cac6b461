"""The devices, down to their bytes. They share no code with the drivers, so one mistake cannot hide in both."""
