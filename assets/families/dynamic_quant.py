"""Layers with int8 weights that quantise their input at each call. Float16 weights would need FBGEMM."""

import torch
from torch import nn
from torch.ao.nn import intrinsic
from torch.ao.quantization import default_dynamic_qconfig, quantize_dynamic

from families import Family, Results, family
from pyjvm_torch.golden import Tolerance


def dynamic(layer):
    return quantize_dynamic(nn.Sequential(layer), {"0": default_dynamic_qconfig})[0]


# Where another processor rounds an activation the other way, a result moves by a step times a weight.
@family("dynamic_quant_ops", tolerance=Tolerance(atol=0.01))
class DynamicQuant(Family):
    def __init__(self):
        super().__init__(steps=torch.randn(4, 2, 8), state=torch.randn(2, 6))
        self.linear = dynamic(nn.Linear(8, 6))
        self.linear_relu = dynamic(intrinsic.LinearReLU(nn.Linear(8, 6), nn.ReLU()))
        self.lstm = dynamic(nn.LSTM(8, 6))
        self.gru = dynamic(nn.GRU(8, 6))
        self.tanh_cell = dynamic(nn.RNNCell(8, 6))
        self.relu_cell = dynamic(nn.RNNCell(8, 6, nonlinearity="relu"))
        self.gru_cell = dynamic(nn.GRUCell(8, 6))
        self.lstm_cell = dynamic(nn.LSTMCell(8, 6))

    def forward(self) -> Results:
        steps, state = self.steps, self.state
        return {
            "linear": self.linear(steps),
            "linear_relu": self.linear_relu(steps),
            "lstm": self.lstm(steps),
            "gru": self.gru(steps),
            "rnn_tanh_cell": self.tanh_cell(steps[0], state),
            "rnn_relu_cell": self.relu_cell(steps[0], state),
            "gru_cell": self.gru_cell(steps[0], state),
            "lstm_cell": self.lstm_cell(steps[0], (state, -state)),
        }
