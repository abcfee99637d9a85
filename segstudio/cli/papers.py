"""`segstudio paper`: the experiments of the KT-MEC and NPCM papers."""

from pathlib import Path

from cyclopts import App

from segstudio.cli import options
from segstudio.cli.compare import Output, Overwrite, print_comparison, progress_towards


def paper() -> App:
    app = App(
        name="paper", help="Rerun the experiment of the KT-MEC or the NPCM paper.", sort_key=5
    )
    app.command(kt_mec)
    app.command(npcm)
    return app


def kt_mec(
    textures: Path | None = None,
    /,
    *,
    output: Output = None,
    quick: bool = False,
    overwrite: Overwrite = False,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """T1 to T8: KT-MEC, MEC, CombKM, DRCC, STC, TSC and auto on noisy texture mosaics.

    Example: segstudio paper kt-mec brodatz --quick -o results

    Args:
        textures: A folder with the Brodatz plates D3, D6, D21, D49, D53, D56 and D93, or with any
            seven textures. Without it, shipped textures are used.
        quick: 2 runs in place of 15, and no tuning.
    """
    from segstudio.experiment.papers.kt_mec import reproduce

    with progress_towards(output) as progress:
        comparison = reproduce(textures, quick, output, overwrite, scheduler, progress)
    print_comparison(comparison, comparison.measures, json)


def npcm(
    *images: Path,
    output: Output = None,
    void: options.Void = None,
    quick: bool = False,
    overwrite: Overwrite = False,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """FCM, KWFLICM, PCM, FCS, NPCM and auto on noisy synthetic images and photographs.

    Example: segstudio paper npcm -o results

    Args:
        images: More images, each with a NAME.truth.png beside it.
        quick: 2 runs in place of 10.
    """
    from segstudio.experiment.papers.npcm import reproduce

    with progress_towards(output) as progress:
        comparison = reproduce(images, void, quick, output, overwrite, scheduler, progress)
    print_comparison(comparison, comparison.measures, json)
