from ital_jax.cli import main

main()
