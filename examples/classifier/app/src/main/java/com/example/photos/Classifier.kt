package com.example.photos

import android.content.Context
import android.graphics.Bitmap
import android.util.Log
import org.pytorch.IValue
import org.pytorch.LiteModuleLoader

class Classifier(context: Context) {
    private val module = LiteModuleLoader.loadModuleFromAsset(context.assets, "scenes.ptl")

    fun scores(photo: Bitmap): FloatArray =
        module.forward(IValue.from(Preprocessing.toTensor(photo))).toTensor().dataAsFloatArray

    fun label(photo: Bitmap): String {
        val scores = scores(photo)
        Log.d("Classifier", "scores: ${scores.joinToString()}")
        return LABELS[scores.indices.maxBy { scores[it] }]
    }

    private companion object {
        val LABELS = listOf("sunset", "forest", "sea")
    }
}
