from typing import Literal

MethodName = Literal["network", "kurkure", "shahzad"]
