name: es
