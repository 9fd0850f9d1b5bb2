# Not a relative import: the gateway's workers load this file by its path.
from tool_arg_coerce._cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
