"""Random feeders with a day of their own: shapes, controls, PV, generators and storage."""

import numpy as np
from random_feeders import HEAD, TAIL, RandomFeeder

HOURS = np.arange(1, 97) / 4


def listed(values):
    return "[" + " ".join(f"{value:.4f}" for value in values) + "]"


class LivingFeeder(RandomFeeder):
    """`text` is the script, and `mode` the run that it is meant for."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([seed, 1])
        self.lines = [HEAD.format(hz=rng.choice([50, 60]), pu=rng.uniform(0.98, 1.04))]
        self.inverters, self.models = [], [1, 2, 5, 7, 8]  # the others can have several solutions
        self.mode = rng.choice(["daily", "daily", "yearly"])
        if rng.random() < 0.3:
            self.lines.append(f"Edit Vsource.source {self.shape(0.98, 1.02)}")
        self.lines.append(self.some("Set LoadMult=0.8", "Set GenMult=1.5", "Set Year=3 %Growth=4"))
        trunk = ["b0"]
        for index in range(1, rng.integers(4, 7)):
            start, bus = trunk[-1] if rng.random() < 0.7 else rng.choice(trunk), f"b{index}"
            if index == 1 or (index == 3 and rng.random() < 0.6):
                start = self.regulator(start, f"r{index}", bus)
            self.line(start, bus)
            if rng.random() < 0.5:
                self.capacitor(bus, f"Line.e{len(self.lines) - 1}")
            trunk.append(bus)
        features = [self.wye, self.delta, self.lateral, self.split_phase, self.four_wire]
        for index, feature in enumerate([self.wye, *rng.choice([*features, self.ungrounded], 4)]):
            feature(rng.choice(trunk[1:]), f"n{index}")
        for add in (self.pv, self.pv, self.generator, self.storage):
            add(rng.choice(trunk[1:]))
        self.text = "\n".join([*self.lines, TAIL])

    def some(self, *settings, chance=0.25):
        """Return each setting with some chance."""
        chosen = [setting for setting in settings if self.rng.random() < chance]
        return ("\n" if settings[0].startswith("Set ") else " ").join(chosen)

    def wave(self, low, high):
        angle = 2 * np.pi * (HOURS / 24 * self.rng.integers(1, 3) + self.rng.random())
        return low + (high - low) * (0.5 + 0.4 * np.sin(angle) + 0.1 * self.rng.uniform(-1, 1, 96))

    def shape(self, low, high, with_q=False, actual=False):
        q = f"qmult={listed(self.wave(low, high))}" if with_q else ""
        values = f"mult={listed(self.wave(low, high))} {q} useactual={actual}"
        self.new("LoadShape", f"npts=96 minterval=15 {values}")
        return f"{self.mode}=e{len(self.lines) - 1}"

    def load(self, place, kw, model=None):
        is_first = "New Load." not in "".join(self.lines)  # which gives the file a day of its own
        kind, with_q = self.rng.choice(["share", "share", "kw", "none"]), self.rng.random() < 0.3
        shape = ""
        if kind == "share" or is_first:
            shape = self.shape(0.2, 1.3, with_q)
        elif kind == "kw":
            shape = self.shape(0.1 * kw, 0.7 * kw, with_q, actual=True)
        super().load(place, kw, model)
        self.lines[-1] += f" {shape} {'status=variable' * is_first}"

    def regulator(self, start, end, far):
        rng, conns = self.rng, "conns=[wye wye]"
        banks = [("", 3, 12.47)] if rng.random() < 0.5 else [(f".{p}", 1, 7.2) for p in (1, 2, 3)]
        for node, phases, kv in banks:
            self.new(
                "Transformer",
                f"phases={phases} buses=[{start}{node} {end}{node}] {conns} kvs=[{kv} {kv}] "
                "kvas=[5000 5000] xhl=0.5 %imag=0.1 "
                + self.some("maxtap=1.05 mintap=0.95 numtaps=20"),
            )
            phase = [f"ptphase={rng.choice(['2', 'max', 'min'])}"] if phases == 3 else []
            compensation = rng.choice(["", "r=3 x=6 ctprim=100", "ldc_z=4", f"bus={far}{node}"])
            reversal = rng.choice(["", "", "reversible=y", "cogen=y", "reversible=y revneutral=y"])
            settings = self.some(
                *phase,
                "maxtapchange=1",
                "inversetime=yes",
                f"delay={rng.integers(5, 90)}",
                "vlimit=129",
            )
            self.new(
                "RegControl",
                f"transformer=e{len(self.lines) - 1} winding=2 vreg={rng.uniform(119, 123)} "
                f"band={rng.uniform(1.5, 3)} {compensation} {reversal} "
                f"revvreg=121 revr=1 {settings}",
            )
        return end

    def capacitor(self, bus, line):
        rng, signal = self.rng, self.shape(0, 1).partition("=")[2]
        self.lines[-1] += f" mult={listed(self.wave(-1, 1) > 0)}"
        conn, steps = rng.choice(["wye", "delta"]), rng.choice([1, 1, 3])
        self.new("Capacitor", f"bus1={bus} kv=12.47 kvar=240 conn={conn} numsteps={steps}")
        phase = rng.choice(["1", "2", "avg", "max", "min"])
        ratio = 60 * (3**0.5 if conn == "delta" and phase.isdigit() else 1)
        rule = rng.choice(
            [
                "type=voltage on=120.5 off=122.5",
                "type=kvar on=250 off=-60",
                "type=kvar on=250 off=-60 voltoverride=yes vmin=112 vmax=129",
                "type=current on=45 off=25 ctratio=1",
                "type=pf on=0.93 off=-0.9",
                f"type=time on={rng.integers(24)} off={rng.integers(24)}",
                f"type=follow controlsignal={signal}",
            ]
        )
        self.new(
            "CapControl",
            f"capacitor=e{len(self.lines) - 1} element={line} {rule} ptratio={ratio} "
            f"ptphase={phase} ctphase={phase} "
            f"{self.some('delay=40', 'delayoff=5', 'deadtime=0')}",
        )

    def place(self, bus):
        ends = [f"{bus} kv=12.47", f"{bus} kv=12.47 conn=delta", f"{bus}.2 phases=1 kv=7.2"]
        ends.append(f"{bus}.1.3 phases=1 conn=delta kv=12.47")
        end = self.rng.choice(ends)
        # One phase in delta jumps to a third of its power at its limits, so it is kept from them.
        limits = "vminpu=1.2 vmaxpu=1.3" if end == ends[-1] else "vminpu=0.99 vmaxpu=1.01"
        return f"bus1={end} {self.some(limits, 'model=2', chance=0.15)}"

    def vars(self):
        own = self.rng.choice(["", "pf=0.9", "pf=-0.85", "kvar=120", "kvar=-150"])
        limits = ["kvarmax=100", "kvarmaxabs=130", "%pminnovars=15", "%pminkvarmax=50"]
        if (
            "kvar" in own
        ):  # cut out, and below its ramp, OpenDSS would keep its last vars by mistake
            limits.pop()
        flags = ["wattpriority=yes", "pfpriority=yes", "varfollowinverter=yes"]
        return f"{own} {self.some(*limits, *flags)}"

    def pv(self, bus):
        self.new("XYCurve", "npts=4 xarray=[0.1 0.2 0.4 1] yarray=[0.86 0.9 0.93 0.97]")
        self.new("XYCurve", "npts=3 xarray=[0 25 75] yarray=[1.2 1 0.8]")
        self.new("TShape", f"npts=96 minterval=15 temp={listed(self.wave(-5, 60))}")
        efficiency, by_heat, heat = (f"e{len(self.lines) - back}" for back in (3, 2, 1))
        settings = self.some(
            *(f"effcurve={efficiency}", f"p-tcurve={by_heat}", f"t{self.mode}={heat}"),
            *("irradiance=0.8", "%pmpp=70", "%cutin=30 %cutout=10", "temperature=40"),
            chance=0.4,
        )
        kw = self.rng.choice([400, 400, 1500])
        rating = f"pmpp={kw} kva={kw * self.rng.uniform(0.8, 1.2)}"
        self.new(
            "PVSystem", f"{self.place(bus)} {rating} {settings} {self.vars()} {self.shape(0, 1.1)}"
        )

    def generator(self, bus):
        is_actual, with_q = self.rng.random(2) < 0.3
        shape = self.shape(0, 200 if is_actual else 1, with_q, is_actual)
        self.new(
            "Generator", f"{self.place(bus)} kw=200 pf=0.9 {shape} {self.some('status=fixed')}"
        )

    def storage(self, bus):
        """It never runs empty or full, where gridgym differs from OpenDSS on purpose."""
        dispatch = self.rng.choice(
            [
                f"dispmode=follow {self.shape(-1, 1)}",
                f"dischargetrigger=0.7 chargetrigger=0.3 {self.shape(0, 1)}",
                f"dischargetrigger=0.6 timechargetrig=5 {self.shape(0, 1)}",
                "state=charging",
                "dispmode=external state=discharging",
            ]
        )
        settings = self.some("%charge=60", "%discharge=40", "%kwrated=50", "%idlingkw=3")
        size = "kwrated=200 kva=220 kwhrated=20000 %stored=60"
        self.new("Storage", f"{self.place(bus)} {size} {settings} {self.vars()} {dispatch}")
