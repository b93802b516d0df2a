name: nsra_es
