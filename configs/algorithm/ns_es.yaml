name: ns_es
