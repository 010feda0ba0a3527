package app

import androidx.appcompat.app.AppCompatActivity

private const val area = 1

class MainActivity : AppCompatActivity(R.layout.main)
