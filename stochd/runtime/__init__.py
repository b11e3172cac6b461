"""The loop, the control socket, stored state and systemd notices."""
