name: smerl
