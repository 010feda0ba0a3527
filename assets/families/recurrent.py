"""Recurrent layers and their cells, with outputs and final states."""

import torch
from torch import nn

from families import Family, Results, family


@family("recurrent_ops")
class Recurrent(Family):
    def __init__(self):
        super().__init__(steps=torch.randn(5, 2, 4), state=torch.randn(2, 3))
        self.rnn_tanh = nn.RNN(4, 3, 2)
        self.rnn_relu = nn.RNN(4, 3, nonlinearity="relu")
        self.gru = nn.GRU(4, 3, bidirectional=True)
        self.lstm = nn.LSTM(4, 3, 2, bidirectional=True)
        self.batch_first = nn.LSTM(4, 3, batch_first=True, bias=False)
        self.tanh_cell = nn.RNNCell(4, 3)
        self.relu_cell = nn.RNNCell(4, 3, nonlinearity="relu")
        self.gru_cell = nn.GRUCell(4, 3)
        self.lstm_cell = nn.LSTMCell(4, 3)

    def forward(self) -> Results:
        steps, state = self.steps, self.state
        return {
            "rnn_tanh": self.rnn_tanh(steps),
            "rnn_relu": self.rnn_relu(steps, state[None]),
            "gru": self.gru(steps),
            "lstm": self.lstm(steps),
            "lstm batch first": self.batch_first(steps),
            "rnn_tanh_cell": self.tanh_cell(steps[0], state),
            "rnn_relu_cell": self.relu_cell(steps[0], state),
            "gru_cell": self.gru_cell(steps[0], state),
            "lstm_cell": self.lstm_cell(steps[0], (state, -state)),
        }
