"""Publishing to an MQTT broker, and reading from one."""
