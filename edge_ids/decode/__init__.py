"""The one decoder: frames to packets, with a way back to their bytes.

`decoder` peels all frames of a batch together, a header at a time. The step for each kind of header is in
`links`, `internet` or `tunnels`.
"""
