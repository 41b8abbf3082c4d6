# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up
# It needs the NVIDIA Container Toolkit, and fails without it, which is why it is a file apart.
services:
  head:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
