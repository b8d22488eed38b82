services:
  tcdetect:
    build:
      context: ..
      target: cuda
    image: tcdetect:cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
