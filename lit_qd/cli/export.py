"""Save one policy as ONNX or as a torch.export program."""

from argparse import ArgumentParser, Namespace

from lit_qd.cli.arguments import add_policy_choice, add_run, chosen_index, output_file
from lit_qd.cli.imports import heavy_imports


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_policy_choice(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="a .onnx or .pt2 file")


def run(arguments: Namespace) -> None:
    out = output_file(arguments.out, ".onnx", ".pt2")

    with heavy_imports():
        from lit_qd.reports.export import export, usage
        from lit_qd.runs.policies import load

    policies = load(arguments.folder)
    index = chosen_index(arguments, policies)
    policy = policies[index]
    export(policy, out)
    print(f"Wrote {out}: policy {index}, {policy.label}.")
    print(usage(policy))
