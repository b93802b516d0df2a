name: dvd
