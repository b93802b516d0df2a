name: ant
