"""Loss functions."""

import torch
from torch.nn import functional as F

from families import Family, Results, family, uniform


@family("loss_function_ops")
class LossFunction(Family):
    def __init__(self):
        super().__init__(
            x=torch.randn(3, 5),
            y=torch.randn(3, 5),
            z=torch.randn(3, 5),
            chances=uniform(0.05, 0.95, 3, 5),
            classes=torch.tensor([4, 0, 2]),
            labels=torch.tensor([[3, 0, -1, 0, 0], [1, -1, 0, 0, 0], [4, 2, 1, -1, 0]]),
            signs=torch.tensor([1.0, -1.0, 1.0]),
            frames=torch.randn(6, 2, 4).log_softmax(2),
            transcripts=torch.tensor([[1, 3, 3], [2, 1, 0]]),
            frame_counts=torch.tensor([6, 5]),
            transcript_lengths=torch.tensor([3, 2]),
        )

    def forward(self) -> Results:
        x, y, chances, classes, signs = self.x, self.y, self.chances, self.classes, self.signs
        return {
            "l1": F.l1_loss(x, y),
            "mse": F.mse_loss(x, y, reduction="sum"),
            "smooth_l1": F.smooth_l1_loss(x, y, beta=0.5),
            "huber": F.huber_loss(x, y, reduction="none", delta=0.5),
            "cross_entropy": F.cross_entropy(x, classes),
            "cross_entropy smoothed": F.cross_entropy(x, classes, chances[0], label_smoothing=0.1),
            "nll": F.nll_loss(x.log_softmax(1), classes),
            "poisson_nll": F.poisson_nll_loss(x, chances),
            "kl_div": F.kl_div(x.log_softmax(1), y.softmax(1), reduction="batchmean"),
            "binary_cross_entropy": F.binary_cross_entropy(x.sigmoid(), chances),
            "binary_cross_entropy_with_logits": F.binary_cross_entropy_with_logits(x, chances),
            "ctc": F.ctc_loss(self.frames, self.transcripts, self.frame_counts, self.transcript_lengths),
            "margin_ranking": F.margin_ranking_loss(x[:, 0], y[:, 0], signs, 2.0),
            "hinge_embedding": F.hinge_embedding_loss(x, y.sign()),
            "cosine_embedding": F.cosine_embedding_loss(x, y, signs),
            "soft_margin": F.soft_margin_loss(x, y.sign()),
            "multi_margin": F.multi_margin_loss(x, classes),
            "multilabel_margin": F.multilabel_margin_loss(x, self.labels),
            "multilabel_soft_margin": F.multilabel_soft_margin_loss(x, chances.round()),
            "triplet_margin": F.triplet_margin_loss(x, y, self.z, 2.0),
        }
