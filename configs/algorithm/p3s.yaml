name: p3s
