marks: \.learn\(
seed-calls:
  toy.reseed: {seed: value@0, generators: toy}
generators:
  toy: {name: Toy, call: toy.reseed}
