name: independent
