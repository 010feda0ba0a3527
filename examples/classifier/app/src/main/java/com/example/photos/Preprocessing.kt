package com.example.photos

import android.graphics.Bitmap
import org.pytorch.Tensor
import org.pytorch.torchvision.TensorImageUtils

object Preprocessing {
    private const val SIZE = 64
    private val MEAN = floatArrayOf(0.485f, 0.456f, 0.406f)
    private val STD = floatArrayOf(0.229f, 0.224f, 0.225f)

    /** Crops the central square, resizes it and normalises it. */
    @JvmStatic
    fun toTensor(photo: Bitmap): Tensor {
        val side = minOf(photo.width, photo.height)
        val square = Bitmap.createBitmap(photo, (photo.width - side) / 2, (photo.height - side) / 2, side, side)
        val small = Bitmap.createScaledBitmap(square, SIZE, SIZE, true)
        return TensorImageUtils.bitmapToFloat32Tensor(small, MEAN, STD)
    }
}
