"""Data in the forms that people keep it in, through the command line with no options."""

import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from common import read_split, run_suites, spread
from halflit import Classifier
from halflit.data.labels import hide_labels

LABELS = 10  # a class


def forms(options):
    """Each run is a new process. Only the first on each data set embeds anything, where the cache starts empty."""
    writers = {
        "flowers, JPEG folder": ("flowers", "", write_folder),
        "banking77, CSV": ("banking77", ".csv", lambda table, path: table.to_csv(path, index=False)),
        "adult, xlsx": ("adult", ".xlsx", lambda table, path: table.to_excel(path, index=False)),
        "adult, semicolon CSV": ("adult", ".csv", lambda table, path: table.to_csv(path, index=False, sep=";")),
        "Chinese, GBK CSV": ("chinese", ".csv", lambda table, path: table.to_csv(path, index=False, encoding="gbk")),
        "fsdd, WAV folder": ("fsdd", "", write_folder),
    }
    results = []
    for form, (name, suffix, write) in writers.items():
        (folder := options.out / "own-data").mkdir(parents=True, exist_ok=True)
        for seed in range(options.seeds):
            train, test, run = folder / f"{name}-{seed}{suffix}", folder / f"{name}-test{suffix}", folder / "run"
            if not test.exists():
                write(split_of(options, name, "test"), test)
            if not train.exists():
                write(with_few_labels(split_of(options, name, "train"), LABELS, seed), train)
            for method in ("auto", "supervised"):
                started = time.perf_counter()
                halflit("fit", train, "--out", run, "--overwrite", *(["--method", method] if method != "auto" else []))
                seconds = time.perf_counter() - started
                error = 100 * (1 - json.loads(halflit("evaluate", run, test, "--json"))["accuracy"])
                results.append({"form": form, "method": method, "error": error, "seconds": seconds})
                print(results[-1], flush=True)
    print(pd.DataFrame(results).groupby(["form", "method"], sort=False).agg(lambda x: spread(x, 1)).to_csv(sep="|"))


def audio(options):
    """Error on the unlabelled clips. The seconds are those of the first draw, which does the embedding."""
    table = read_split(options.data / "fsdd", "train")
    for encoder in ("none", "openai/whisper-tiny", "facebook/wav2vec2-base-960h"):
        for method in ("supervised", "mixmatch"):
            runs = [
                trial(table, "audio", LABELS, seed, method=method, encoder=encoder) for seed in range(options.seeds)
            ]
            print(encoder, method, spread([error for error, _ in runs], 1), f"{runs[0][1]:.0f} s", sep="|", flush=True)


def finetune(options):
    """200 labels among the first 3,000 rows of ag_news. Error on the unlabelled ones."""
    table = read_split(options.data / "ag_news", "train")[:3000]
    for tuned, method in [(False, "supervised"), (False, "mixmatch"), (True, "supervised"), (True, "mixmatch")]:
        runs = [trial(table, "text", 50, seed, method=method, finetune=tuned) for seed in range(options.seeds)]
        errors, seconds = zip(*runs, strict=True)
        print("fine-tuned" if tuned else "frozen", method, spread(errors, 1), np.round(seconds), sep="|", flush=True)


def trial(table, column, labels, seed, **parameters):
    """The error, and the processor seconds summed over the cores."""
    shown, started = with_few_labels(table, labels, seed)["label"], time.process_time()
    model = Classifier(random_state=seed, **parameters).fit(table[column], shown)
    return 100 * (model.transduction_ != table["label"])[shown.isna()].mean(), time.process_time() - started


def split_of(options, name, split):
    """The Chinese sentences are generated: a remark on one of four topics. The splits share no sentence."""
    if name != "chinese":
        return read_split(options.data / name, split)
    topics = {
        "饮食": "这碗面 晚饭 烤鸭 饺子 早餐 这道菜 火锅 甜点 米饭 海鲜 蛋糕 汤",
        "体育": "足球赛 篮球队 马拉松 游泳比赛 网球决赛 守门员 教练 乒乓球 联赛 冠军 滑雪 体操",
        "财经": "股市 利率 这只基金 汇率 房贷 银行存款 财报 油价 债券 通货膨胀 税收 投资回报",
        "旅行": "航班 酒店 火车票 导游 签证 景点 民宿 行李 机场 海岛游 游轮 行程",
    }
    frames = ["{}真不错", "我觉得{}很一般", "大家都在讨论{}", "昨天的{}让人失望", "你对{}怎么看", "朋友提到了{}"]
    rows = [
        (frame.format(word), topic) for topic, words in topics.items() for word in words.split() for frame in frames
    ]
    table = pd.DataFrame(rows, columns=["text", "label"]).sample(frac=1, random_state=0, ignore_index=True)
    return table[:200] if split == "train" else table[200:]


def with_few_labels(table, labels, seed):
    shown = hide_labels(pd.factorize(table["label"], sort=True)[0], labels, seed) >= 0
    return table.assign(label=table["label"].where(shown))


def write_folder(table, folder):
    column, suffix = ("image", "jpg") if "image" in table else ("audio", "wav")
    for row, (cell, label) in enumerate(zip(table[column], table["label"].fillna("unlabelled"), strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{row}.{suffix}").write_bytes(cell["bytes"])


def halflit(*arguments):
    command = [sys.executable, "-m", "halflit", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    run_suites(__doc__, [forms, audio, finetune])
