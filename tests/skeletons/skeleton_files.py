"""Writing a clip (frames, persons, joints, 3) in each way that users do."""

import json
import pickle

import numpy as np

KINECT_2 = (
    "SpineBase SpineMid Neck Head ShoulderLeft ElbowLeft WristLeft HandLeft ShoulderRight ElbowRight WristRight "
    "HandRight HipLeft KneeLeft AnkleLeft FootLeft HipRight KneeRight AnkleRight FootRight SpineShoulder "
    "HandTipLeft ThumbLeft HandTipRight ThumbRight"
)


def npy(change):
    def write(folder, clip):
        np.save(folder / "clip.npy", change(clip))
        return folder / "clip.npy"

    return write


def text(name, render, encoding="utf-8"):
    def write(folder, clip):
        (folder / name).write_text(render(clip), encoding, newline="")
        return folder / name

    return write


def rows(clip):
    return clip.reshape(len(clip), -1)


def padded(clip):
    return np.pad(clip, [(0, 300 - len(clip)), (0, 0), (0, 0), (0, 0)])


def lines(table, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in table)


def kinect_csv(clip, delimiter=",", reverse=False):
    names = KINECT_2.split()[: clip.shape[2]]
    order = range(len(names))[:: -1 if reverse else 1]
    persons = range(clip.shape[1])
    header = ["Timestamp", *(f"{names[j]}_{part}" for _ in persons for j in order for part in ("X", "Y", "Z", "Conf"))]
    body = [[t / 30, *(v for m in persons for j in order for v in (*frame[m, j], 2))] for t, frame in enumerate(clip)]
    table = lines([header, *body], delimiter, "\r\n")
    return "Kinect recorder 2.1, 30 fps\r\n\r\n" + (table.replace(".", ",") if delimiter == ";" else table)


def npz(folder, clip):
    data = rows(padded(clip))[None]
    np.savez_compressed(
        folder / "clip.npz", x_train=data * 2, y_train=np.eye(1, 60), x_test=data, y_test=np.eye(1, 60, 3)
    )
    return folder / "clip.npz"


def pyskl(protocol):
    def write(folder, clip):
        ours = {"frame_dir": "b", "label": np.int64(3), "total_frames": len(clip), "keypoint": clip.swapaxes(0, 1)}
        content = {"split": {"xsub_train": ["a"], "xsub_val": ["b"]}, "annotations": [{"frame_dir": "a"}, ours]}
        (folder / "clip.pkl").write_bytes(pickle.dumps(content, protocol))
        return folder / "clip.pkl"

    return write


def skeleton_text(frames, end="\n"):
    """`frames` is a list of {body id: joints}."""
    out = [len(frames)]
    for bodies in frames:
        out.append(len(bodies))
        for identity, joints in bodies.items():
            out += [f"{identity} 0 1 1 1 1 0 0.1 0.2 2", len(joints)]
            out += [" ".join(map(str, joint)) + " 270 190 1000 500 0 0 0 0 2" for joint in joints]
    return "".join(f"{line}{end}" for line in out)


def pandas_csv(clip):
    return lines([["", *range(clip[0].size)], *([index, *row] for index, row in enumerate(rows(clip)))])


WRITERS = {
    "(T,F) padded": npy(lambda clip: rows(padded(clip))),
    "(N,T,F)": npy(lambda clip: rows(clip)[None]),
    "(C,T,V,M) float64": npy(lambda clip: clip.transpose(3, 0, 2, 1).astype(np.float64)),
    "(N,C,T,V,M) big-endian": npy(lambda clip: padded(clip).transpose(3, 0, 2, 1)[None].astype(">f4")),
    "(M,T,V,C) Fortran order": npy(lambda clip: np.asfortranarray(clip.swapaxes(0, 1))),
    "(T,M,V,C) long double": npy(lambda clip: clip.astype(np.longdouble)),
    "txt2npy": npy(lambda clip: {f"skel_body{m}": body.astype(float) for m, body in enumerate(clip.swapaxes(0, 1))}),
    "npz": npz,
    **{f"pyskl {protocol}": pyskl(protocol) for protocol in (2, 4, 5)},
    "JSON lines": text("clip.jsonl", lambda clip: "".join(json.dumps({"joints": f.tolist()}) + "\n" for f in clip)),
    "bare CSV": text("clip.csv", lambda clip: lines(rows(clip))),
    "pandas CSV": text("clip.csv", pandas_csv),
    "savetxt": text("clip.txt", lambda clip: "# metres\n" + lines(np.char.mod("%.18e", rows(clip)), " ")),
    "Kinect CSV": text("clip.CSV", kinect_csv, "utf-8-sig"),
    "Kinect CSV, units row": text("clip.csv", lambda c: kinect_csv(c).replace("Conf\r\n", "Conf\n" + "-," * 80 + "\n")),
    "Kinect CSV, decimal commas": text("clip.csv", lambda clip: kinect_csv(clip, ";")),
    "Kinect TSV, other order": text("clip.tsv", lambda clip: kinect_csv(clip, "\t", reverse=True)),
}
ONE_PERSON_WRITERS = {
    "(T,V,3)": npy(lambda clip: clip[:, 0]),
    "(N,C,T,V)": npy(lambda clip: clip[:, 0].transpose(2, 0, 1)[None]),
    "(V,3,T)": npy(lambda clip: clip[:, 0].transpose(1, 2, 0)),
    "UTD-MHAD": npy(lambda clip: clip[:, 0, [3, 2, 1, 0, *range(4, 20)]].transpose(1, 2, 0)),
    "an empty second person": npy(lambda clip: rows(np.concatenate([clip, 0 * clip], axis=1))),
    "NW-UCLA JSON": text("clip.json", lambda c: json.dumps({"skeletons": c[:, 0].tolist(), "label": 5}), "utf-8-sig"),
}
