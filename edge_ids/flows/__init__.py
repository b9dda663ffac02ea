"""The meter, which counts packets into flows, and their dissection by nfstream."""
